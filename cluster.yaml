# A CPU head and autoscaling A100 workers on AWS, in a private subnet. docs/cluster.md is the guide.
# Replace every value that holds CHANGE-ME.
cluster_name: multicheck
max_workers: 2
idle_timeout_minutes: 5

provider:
  type: aws
  region: us-east-1
  use_internal_ips: true
  cache_stopped_nodes: false

auth:
  ssh_user: ubuntu

head_node_type: head
available_node_types:
  head:
    resources: {}
    node_config: &node
      InstanceType: m6i.4xlarge
      ImageId: ami-CHANGE-ME  # Ubuntu 24.04 with NVIDIA's driver, such as the Deep Learning Base AMI
      IamInstanceProfile: {Name: CHANGE-ME}
      # Your own security group, because the one that Ray would make opens SSH to the world.
      NetworkInterfaces:
        - DeviceIndex: 0
          SubnetId: subnet-CHANGE-ME
          Groups: [sg-CHANGE-ME]
          AssociatePublicIpAddress: false
      MetadataOptions: {HttpTokens: required}
      BlockDeviceMappings:
        - DeviceName: /dev/sda1
          Ebs: {VolumeSize: 500, VolumeType: gp3, Encrypted: true}
  a100:
    min_workers: 0
    max_workers: 2
    resources: {CPU: 96, GPU: 8, "accelerator_type:A100": 1}
    node_config:
      <<: *node
      InstanceType: p4d.24xlarge

file_mounts:
  ~/multicheck: .
  ~/.ray/auth_token: ~/.ray/auth_token
rsync_exclude: ["**/.git", "**/.git/**"]
rsync_filter: [.gitignore]

setup_commands:
  - sudo apt-get update && sudo apt-get install -y python3-venv nfs-common
  - python3 -m venv ~/venv && ~/venv/bin/pip install -c ~/multicheck/constraints.txt -e "$HOME/multicheck[aws]"
  # Pretrained weights are downloaded once for all nodes. Checkpoints, prepared data and artifacts go to S3.
  - sudo mkdir -p /mnt/shared && (mountpoint -q /mnt/shared || sudo mount -t nfs4 CHANGE-ME.efs.us-east-1.amazonaws.com:/ /mnt/shared)
  - sudo chown ubuntu /mnt/shared
  - |
    cat > ~/multicheck.env <<'END'
    export PATH=$HOME/venv/bin:$PATH
    export HF_HOME=/mnt/shared/huggingface
    export MULTICHECK_STORAGE=s3://CHANGE-ME/multicheck/runs
    export MLFLOW_ARTIFACTS_DESTINATION=s3://CHANGE-ME/multicheck/artifacts
    export MLFLOW_TRACKING_URI=http://${RAY_HEAD_IP:-$(hostname -i)}:5000
    export MLFLOW_DISABLE_TELEMETRY=true DO_NOT_TRACK=1 RAY_USAGE_STATS_ENABLED=0
    END
  - grep -q multicheck.env ~/.bashrc || echo '. ~/multicheck.env' >> ~/.bashrc

head_setup_commands: []
worker_setup_commands: []

head_start_ray_commands:
  - >-
    . ~/multicheck.env; curl -sf $MLFLOW_TRACKING_URI/health ||
    setsid -f mlflow server --backend-store-uri sqlite:///$HOME/mlflow.db --host $(hostname -i) --port 5000
    --allowed-hosts "$(hostname -i):5000,localhost:*,127.0.0.1:*" </dev/null >~/mlflow.log 2>&1
  - . ~/multicheck.env; ray stop
  - >-
    . ~/multicheck.env; cd ~/multicheck; ulimit -n 65536;
    ray start --head --port=6379 --dashboard-host=127.0.0.1 --autoscaling-config=~/ray_bootstrap_config.yaml

worker_start_ray_commands:
  - . ~/multicheck.env; ray stop
  - . ~/multicheck.env; ulimit -n 65536; ray start --address=$RAY_HEAD_IP:6379

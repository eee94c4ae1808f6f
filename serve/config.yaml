# The service on a Ray cluster that has multicheck installed on every node:
#
#     serve deploy serve/config.yaml && serve status
#
# `serve deploy` exits 0 even when the application then fails, so read the status. Change the model of a running
# service with `multicheck deploy`, which waits, and fails if the model does not load. See docs/serving.md.

http_options:
  # On any other address the ingress refuses to start without a key: set MULTICHECK_API_KEY where Ray is started, or
  # api_key_sha256 below. Ray's default for a config that leaves this out is 0.0.0.0.
  host: 127.0.0.1
  port: 8000

applications:
  - name: multicheck  # `multicheck deploy` looks for this name
    route_prefix: /
    import_path: multicheck.serving.application:build
    runtime_env:  # about 200 MB less in each replica
      env_vars: {MALLOC_ARENA_MAX: "2", MALLOC_MMAP_THRESHOLD_: "4000000", MALLOC_TRIM_THRESHOLD_: "16000000"}
    args:
      model: null  # the champion, else `default`; or an MLflow URI, or a bundle folder on the cluster
      max_pending: 64
      deadline_s: 120
      # api_key_sha256: what `printf %s "$KEY" | shasum -a 256` prints

    # These shares fit two cores. On a large cluster, set num_cpus to `threads` (4 by default), so that Ray spreads
    # replicas over nodes and adds nodes for them. A deploy needs room for a second set of model replicas.
    deployments:
      - name: Model
        ray_actor_options:
          num_cpus: 0.25
          num_gpus: 0  # 0.25 puts four replicas on one GPU
        autoscaling_config:
          min_replicas: 1
          max_replicas: 2
          target_ongoing_requests: 16
          look_back_period_s: 15
          upscale_delay_s: 5
          downscale_delay_s: 120

      - name: OCR
        ray_actor_options:
          num_cpus: 0.25
          num_gpus: 0  # only EasyOCR uses one
        autoscaling_config:
          min_replicas: 1
          max_replicas: 3
          target_ongoing_requests: 2
          look_back_period_s: 15
          upscale_delay_s: 5
          downscale_delay_s: 120

"""The HTTP service: its API, its Ray Serve deployments and its page."""

from multicheck import environment

environment.configure()  # here, because MLflow and Ray read it as the modules below import them

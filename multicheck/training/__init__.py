"""The training loop, and what runs it: Ray Train, Ray Tune and MLflow."""

from multicheck import environment

environment.configure()  # here, because MLflow and Ray read it as the modules below import them

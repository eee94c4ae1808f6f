"""The Ray Serve application, for Ray's own command line:

    serve run serve.app:build model=default

`serve/config.yaml` names the same function in the installed package, so that a cluster needs no copy of this folder.
"""

from multicheck.serving.application import build

__all__ = ["build"]

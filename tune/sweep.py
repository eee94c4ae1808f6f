"""ray job submit -- python tune/sweep.py [--data FOLDER] [--split paper|given] [--space FILE]"""

from multicheck.cli import run_script
from multicheck.cli.sweep import sweep

if __name__ == "__main__":
    run_script(sweep)

"""ray job submit -- python tune/study.py [--data FOLDER] [--split paper|given] [--study FILE]"""

from multicheck.cli import run_script
from multicheck.cli.study import study

if __name__ == "__main__":
    run_script(study)

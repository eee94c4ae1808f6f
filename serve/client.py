"""An example client. It needs only httpx, and sends MULTICHECK_API_KEY if that is set.

python serve/client.py "The bridge is closed." "Police shut the bridge at noon." --claim-image post.png
"""

import argparse
import os
import sys
import time
from pathlib import Path

import httpx

ATTEMPTS = 5


def verify(url: str, texts: dict[str, str], images: dict[str, bytes]) -> httpx.Response:
    """Ask for a verdict, and ask again for as long as the service says when to."""
    key = os.environ.get("MULTICHECK_API_KEY")
    with httpx.Client(base_url=url, headers={"Authorization": f"Bearer {key}"} if key else {}, timeout=130) as client:
        for attempt in range(1, ATTEMPTS + 1):
            response = client.post("/v1/verify", data=texts, files=images)
            if "Retry-After" not in response.headers or attempt == ATTEMPTS:
                break
            time.sleep(attempt * float(response.headers["Retry-After"]))
    return response


def main() -> None:
    parser = argparse.ArgumentParser(description="Ask a running MultiCheck service for one verdict.")
    parser.add_argument("claim")
    parser.add_argument("document")
    parser.add_argument("--claim-image", type=Path)
    parser.add_argument("--document-image", type=Path)
    parser.add_argument("--url", default="http://127.0.0.1:8000")
    options = parser.parse_args()

    paths = {"claim_image": options.claim_image, "document_image": options.document_image}
    try:
        images = {field: path.read_bytes() for field, path in paths.items() if path}
        response = verify(options.url, {"claim": options.claim, "document": options.document}, images)
    except (OSError, httpx.TransportError) as error:
        sys.exit(f"Error: {error}")
    if response.is_error:
        sys.exit(f"Error {response.status_code}: {response.text}")
    print(response.text)


if __name__ == "__main__":
    main()

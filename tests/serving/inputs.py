"""What the tests send."""

import base64
import io
import socket
from contextlib import contextmanager
from http.client import HTTPResponse

import httpx
from PIL import Image, ImageDraw

PAIR = {"claim": "The bridge is closed.", "document": "Police shut the bridge at noon."}
ARTICLE = "The harbour bridge reopened to traffic on Monday morning, after three weeks of repairs to its cables."


def card(text):
    """A PNG with this text in it."""
    image = Image.new("RGB", (480, 120), "white")
    ImageDraw.Draw(image).text((20, 35), text, fill="black", font_size=36)
    image.save(file := io.BytesIO(), "PNG")
    return file.getvalue()


def encoded(data):
    return base64.b64encode(data).decode()


def web_page(image_url=None):
    head = f'<meta property="og:image" content="{image_url}">' if image_url else ""
    return f"<html><head>{head}</head><body><article><p>{ARTICLE}</p></article></body></html>".encode()


class Upload:
    """A request whose head has been sent and whose body has not."""

    def __init__(self, connection):
        self._connection = connection

    def answer(self, body=b""):
        self._connection.sendall(body)
        response = HTTPResponse(self._connection)
        response.begin()
        return httpx.Response(response.status, headers=response.getheaders(), content=response.read())


@contextmanager
def upload(url, length, key=""):
    address = httpx.URL(url)
    with socket.create_connection((address.host, address.port), timeout=120) as connection:
        connection.sendall(
            f"POST /v1/verify HTTP/1.1\r\nHost: {address.host}\r\nX-API-Key: {key}\r\n"
            f"Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n".encode()
        )
        yield Upload(connection)

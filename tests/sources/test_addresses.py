import traceback
from ipaddress import IPv4Address

import pytest
from hypothesis import given
from hypothesis import strategies as st

from skysweep.core.errors import InputError
from skysweep.sources.addresses import parse_mavlink, parse_video


@pytest.mark.parametrize(
    ("text", "shown"),
    [
        ("rtsp://admin:secret@cam.local/user=admin_password=secret", "rtsp://cam.local:554"),
        ("RTSP://admin:se@cret@[::1]:8554/main", "rtsp://[::1]:8554"),
        ("rtmp://10.0.0.2/live/secret?pass=secret", "rtmp://10.0.0.2:1935"),
        ("srt://10.0.0.2:9000?streamid=#!::r=secret&passphrase=secret+secret", "srt://10.0.0.2:9000"),
        ("udp://:5600", "udp://:5600"),
        ("udp://@239.1.1.1:5600", "udp://239.1.1.1:5600"),
    ],
)
def test_an_address_is_shown_without_its_secrets(text, shown):
    address = parse_video(text)
    assert str(address) == shown
    assert "cret" not in repr(address)
    assert ("cret" in address.url) == ("cret" in text)
    assert parse_video(address.url) == address


@pytest.mark.parametrize(
    "text",
    [
        "/etc/secret",
        "file:///etc/secret",
        "concat:secret.ts|b.ts",
        "subfile,,start,0,end,0,,:rtsp://secret",
        "http://camera/secret.m3u8",
        "rtmp://camera/live/secret swfVfy=1",
        "rtsp://admin:secret/x@camera/main",
        "rtsp://admin:12/secret@camera/main",
        "rtsp://admin:secret@camera:99999/main",
        "rtsp://admin:secret@camera:0/main",
        "rtsp://admin:secret@/main",
        "rtsp://camera/secret\r\nHeader: x",
        "rtsp://camera/" + "secret" * 400,
        "udp://:5600?sources=secret",
        "udp://secret.example:5600",
        "udp://127.0.0.1",
        "srt://camera:9000?mode=listener&passphrase=secretsecret",
        "srt://camera:9000?passphrase=secret",
        "srt://camera:9000?logfile=secret",
    ],
)
def test_anything_but_video_is_refused_without_being_quoted(text):
    with pytest.raises(InputError) as refusal:
        parse_video(text)
    assert "secret" not in "".join(traceback.format_exception(refusal.value))


def test_the_server_listens_only_where_its_setting_says():
    lan = IPv4Address("192.0.2.7")
    assert parse_mavlink("udp://:14550").listening_on(lan).host == "192.0.2.7"
    for allowed in ("udp://:1", "udp://192.0.2.7:1", "udp://127.0.0.1:1", "tcp://192.0.2.9:5760"):
        parse_mavlink(allowed).require_within(lan)
    with pytest.raises(InputError, match=r"sources\.address"):
        parse_mavlink("udp://0.0.0.0:14550").require_within(lan)


@given(st.sampled_from(["rtsp", "rtmp", "srt", "udp"]), st.text("ab1.:/@?#[]%=&"))
def test_any_text_is_an_address_or_an_input_error(scheme, rest):
    try:
        address = parse_video(f"{scheme}://{rest}")
    except InputError:
        return
    assert parse_video(address.url) == address

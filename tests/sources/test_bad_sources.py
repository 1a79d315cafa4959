"""Sources that are absent, wrong, or change under way."""

import random
import socket

import av
import pytest

from skysweep.sources.registry import Registry, Source
from tests.sources.aircraft import Camera, Sender, read_clip, repeating, udp_port, udp_url
from tests.sources.logs import Tap, supervised
from tests.support import wait_for, write_counter_video


def test_each_bad_source_is_named_and_none_stops_another(settings, store, camera, clips, tmp_path):
    registry, tap, ports = Registry(store), Tap(settings), [udp_port() for _ in range(4)]
    mpeg2 = read_clip(write_counter_video(tmp_path / "old.ts", 1, 25, "mpeg2video", sc_threshold=10**9), 25)
    videos = {
        "good": f"udp://:{ports[0]}",
        "send H.264": f"udp://:{ports[1]}",
        "no video in MPEG-TS": f"udp://:{ports[2]}",
        "already in use": f"udp://:{ports[3]}",
        "401": camera.read_url("rtsp", "locked").replace("pilot:", "stranger:"),
        "passphrase": f"srt://127.0.0.1:{udp_port()}?passphrase={Camera.PASSWORD}",
    }
    noise = random.Random(0).randbytes(1316).replace(b"G", b"")
    channel = socket.socket(type=socket.SOCK_DGRAM)
    channel.bind(("127.0.0.1", ports[3]))
    with (
        channel,
        supervised(settings),
        Sender(udp_url(ports[0]), clips["h264"][0]),
        Sender(udp_url(ports[1]), mpeg2),
        repeating(lambda: channel.sendto(noise, ("127.0.0.1", ports[2])), 0.01),
    ):
        for name, video in videos.items():
            registry.add(Source(id=name, video=video))
        for cause in videos.keys() - {"good"}:
            wait_for(lambda cause=cause: cause in str(registry.statuses().get(cause)))
        wait_for(lambda: tap.chunks("good"))
        log = wait_for((settings.data_dir / "logs/mediamtx.log").read_text)
    for secret in (Camera.PASSWORD, registry.sources()["passphrase"].key):
        assert secret not in log + str(registry.statuses())


def test_an_encoder_that_restarts_with_another_codec_is_followed(settings, store, clips):
    tap, port = Tap(settings), udp_port()
    Registry(store).add(Source(id="a", video=f"udp://:{port}"))

    def frames(codec):
        return sum(len(each.packets) for each in tap.chunks("a") if each.codec.name == codec)

    with supervised(settings):
        for codec, count in [("h264", 35), ("hevc", 5)]:
            with Sender(udp_url(port), clips[codec][0]):
                wait_for(lambda codec=codec, count=count: frames(codec) > count)
    assert len({(each.recording.id, each.codec.name) for each in tap.chunks("a")}) == len(
        {each.recording.id for each in tap.chunks("a")}
    )


def test_a_key_lets_its_holder_push_but_not_watch_and_ends_with_the_drone(settings, store, clips):
    registry, tap, source = Registry(store), Tap(settings), Source(id="a")
    url = source.access_addresses(settings.sources)["rtmp"]
    registry.add(source)
    with supervised(settings):
        wait_for(lambda: (status := registry.statuses().get("a")) and status.started)
        with Sender(url, clips["h264"][0]) as pilot, Sender(url[:-1], clips["h264"][0]) as stranger:
            wait_for(lambda: tap.chunks("a") and stranger.error)
            with pytest.raises(av.FFmpegError):
                av.open(url, timeout=30)
            assert pilot.error is None
            registry.remove("a")
            wait_for(lambda: pilot.error)
    assert source.key not in (settings.data_dir / "logs/mediamtx.log").read_text()

import av

from skysweep.footage.telemetry.load import load_telemetry
from skysweep.footage.video.reader import VideoFile


def test_a_video_whose_tags_are_not_utf8_opens(tmp_path):
    path = tmp_path / "tagged.mp4"
    with av.open(path, "w") as container:
        container.metadata["title"] = "ZZZZZZ"
        stream = container.add_stream("libx264", 10, width=32, height=32)
        container.mux([*stream.encode(av.VideoFrame(32, 32, "yuv420p")), *stream.encode(None)])
    path.write_bytes(path.read_bytes().replace(b"ZZZZZZ", b"Z\xff\xfe\xe9ZZ"))

    with VideoFile(path) as video:
        assert [image.shape for _, image in video.frames()] == [(32, 32, 3)]
    assert not load_telemetry(path).poses

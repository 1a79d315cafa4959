import hashlib
import socket
import ssl
from ipaddress import IPv4Address

import httpx
import pytest

from skysweep.core.errors import InputError
from skysweep.core.process import claim_port
from skysweep.core.settings import load_settings
from skysweep.server.access import lan
from skysweep.server.access.tls import certificate_for
from skysweep.server.startup.up import serving_network
from tests.server.access.serving import bearer, served
from tests.support import TOKEN

HOST = "127.0.0.2"


def interfaces(**named):
    return {IPv4Address(address): name for name, address in {"lo": "127.0.0.1", **named}.items()}


def test_the_address_is_found_kept_and_never_guessed(tmp_path, monkeypatch):
    def found(given=None, **named):
        monkeypatch.setattr(lan, "_interfaces", lambda: interfaces(**named))
        settings = load_settings(data_dir=tmp_path, web={"lan": True}, sources=given)
        return str(lan.with_lan_address(settings).sources.address)

    with pytest.raises(InputError, match="no local network"):
        found(eth0="8.1.1.1", docker0="172.17.0.1")
    with pytest.raises(InputError, match=r"10.0.0.5 \(eth0\), 192.168.1.7 \(wlan0\)"):
        found(eth0="10.0.0.5", wlan0="192.168.1.7")
    assert found(wlan0="192.168.1.7", docker0="172.17.0.1") == "192.168.1.7"
    assert found(eth0="10.0.0.5", wlan0="192.168.1.7") == "192.168.1.7"
    assert found({"address": "10.0.0.5"}, eth0="10.0.0.5", wlan0="192.168.1.7") == "10.0.0.5"


def test_the_network_gets_tls_alone_with_a_certificate_that_is_kept(redis_settings, store, tmp_path):
    port, url = (port := claim_port(host=HOST)), f"https://{HOST}:{port}"
    web = {"lan": True, "address": HOST, "port": port}
    settings = load_settings(data_dir=tmp_path, token=TOKEN, redis_url=redis_settings.redis_url, web=web)
    printed = certificate_for(settings).fingerprint
    trust = ssl.create_default_context(cafile=tmp_path / f"tls/{HOST}.crt")
    with serving_network(settings), httpx.Client(verify=trust, trust_env=False) as http:
        with trust.wrap_socket(socket.create_connection((HOST, port)), server_hostname=HOST) as connection:
            assert hashlib.sha256(connection.getpeercert(True)).digest().hex(":").upper() == printed
        assert http.get(f"{url}/api/v1/me").status_code == 401
        made = http.post(f"{url}/api/v1/tokens", json={"name": "Team 2", "role": "viewer"}, headers=bearer())
        assert made.json()["link"].startswith(url)
        assert "; Secure" in http.get(made.json()["link"]).headers["set-cookie"]
        assert http.get(f"{url}/api/v1/me").json()["name"] == "Team 2"
        with pytest.raises(httpx.TransportError):
            http.get(f"http://{HOST}:{port}/signin")
    assert certificate_for(settings).file.stat().st_mode & 0o077 == 0


def test_your_own_certificate_is_used_or_refused_in_one_line(tmp_path):
    def made_for(host):
        return certificate_for(load_settings(data_dir=tmp_path, web={"lan": True, "url": f"https://{host}"}))

    def own(certificate, key):
        web = {"certificate": str(certificate), "key": str(key)}
        return certificate_for(load_settings(data_dir=tmp_path, web={"lan": True, **web}))

    ours, other = made_for("search.example.org"), made_for("other.example.org")
    (saved := tmp_path / "from-windows.pem").write_text(ours.file.read_text(), "utf-16", newline="\r\n")
    assert own(saved, saved).fingerprint == ours.fingerprint != other.fingerprint
    with pytest.raises(InputError, match="not the key"):
        own(ours.file, other.file)
    with pytest.raises(InputError, match="No such file"):
        own(tmp_path / "absent.pem", ours.file)


def test_stopping_with_a_page_open_is_quiet(redis_settings, store, caplog):
    with httpx.Client(headers=bearer(), trust_env=False) as page, served(redis_settings) as http:
        stream = page.send(page.build_request("GET", f"{http.base_url}events"), stream=True)
        lines = stream.iter_lines()  # Held, or the stream would close here.
        assert "event: reset" in lines
    assert not [record for record in caplog.records if record.levelname == "ERROR"]

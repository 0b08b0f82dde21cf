"""Real proxies in front of a dashboard, on loopback. Each has the `url` that a `Tab` opens."""

import socket
import subprocess
from contextlib import contextmanager, suppress
from types import SimpleNamespace

from searches import wait_until

# Browsers resolve every name under .localhost to loopback themselves.
NAME = "lab.localhost"

_NGINX = """
daemon off;
master_process off;
pid nginx.pid;
events {{}}
http {{
    access_log off;
    client_body_temp_path body; proxy_temp_path proxy; fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi; scgi_temp_path scgi;
    server {{
        listen 127.0.0.1:{port};
        location {prefix}/ {{
            proxy_pass {upstream};
            proxy_http_version 1.1;
            proxy_set_header Upgrade $http_upgrade;
            proxy_set_header Connection upgrade;
            {more}
        }}
    }}
}}
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


@contextmanager
def _serving(command, port, path, **options):
    def listening():
        assert process.poll() is None, "the proxy has ended"
        with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
            return True

    with subprocess.Popen(command, **options) as process:
        try:
            wait_until(listening)
            yield SimpleNamespace(url=f"http://{NAME}:{port}{path}")
        finally:
            process.terminate()


def nginx(program, folder, prefix, upstream, more=""):
    """It takes the prefix off if `upstream` ends in a slash, and rewrites the Host unless `more` sets it."""
    port = free_port()
    folder.mkdir()
    (folder / "nginx.conf").write_text(_NGINX.format(port=port, prefix=prefix, upstream=upstream, more=more))
    return _serving([program, "-p", folder, "-c", "nginx.conf", "-e", "stderr"], port, prefix)


def jupyter(program, folder, upstream_port, env):
    """A user's server as JupyterHub starts it, under /user/me, which asks for the token `hub`."""
    port = free_port()
    folder.mkdir()
    options = {"ip": "127.0.0.1", "port": port, "base_url": "/user/me/", "allow_remote_access": True}
    command = [program, "--allow-root", "--log-level=ERROR", "--IdentityProvider.token=hub"]
    command += [f"--ServerApp.{name}={value}" for name, value in options.items()]
    path = f"/user/me/proxy/{upstream_port}"
    return _serving(command, port, path, cwd=folder, env=env | {"HOME": str(folder)})

"""A throwaway Trino cluster on loopback: a coordinator that only plans, and two workers."""

import os
import shutil
import subprocess
import tempfile
import time
from pathlib import Path

import sqlalchemy as sa
from machine import free_port

WORKERS = ("worker1", "worker2")
_START_SECONDS = 600


def installation():
    """The conda-forge environment that `.ci/install-trino` prints, or one on the PATH, or None."""
    named = os.environ.get("COVAUDIT_TEST_TRINO")
    folders = [Path(named)] if named else [Path(entry).parent for entry in os.get_exec_path()]
    return next((path for path in folders if (path / "opt/trino-server/lib").is_dir()), None)


class Trino:
    """`brief` trades the speed of long queries for a quicker start."""

    def __init__(self, *, heap_mb=768, brief=True):
        self.folder = Path(tempfile.mkdtemp(prefix="covaudit-trino-"))
        self.port = free_port()
        self.url = f"trino://covaudit@127.0.0.1:{self.port}/memory/default"
        self._engine = sa.create_engine(self.url, poolclass=sa.NullPool)
        self._java = [installation() / "lib/jvm/bin/java", f"-Xmx{heap_mb}m", "-XX:+UseG1GC"]
        self._java += ["-XX:TieredStopAtLevel=1"] * brief
        self._heap_mb, self._nodes = heap_mb, []

    def __enter__(self):
        try:
            for name in ("coordinator", *WORKERS):
                self._nodes.append(self._start(name))
            self._wait()
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        for node in self._nodes:
            node.kill()
            node.wait()
        shutil.rmtree(self.folder)

    def run(self, statement):
        with self._engine.connect() as connection:
            result = connection.execution_options(no_parameters=True).exec_driver_sql(statement)
            return result.all() if result.returns_rows else None

    def work_by_node(self):
        """By Trino's own account, the rows that each node took in for roll-up queries."""
        return dict(
            self.run(
                "SELECT node_id, sum(processed_input_rows) FROM system.runtime.tasks "
                "JOIN system.runtime.queries USING (query_id) "
                "WHERE query LIKE '%hour_start%' AND query NOT LIKE '%runtime%' GROUP BY 1"
            )
        )

    def processor_seconds(self):
        """Used by all the nodes so far."""
        stats = (Path(f"/proc/{node.pid}/stat").read_text().split() for node in self._nodes)
        return sum(int(stat[13]) + int(stat[14]) for stat in stats) / os.sysconf("SC_CLK_TCK")

    def _start(self, name):
        home, server = self.folder / name, installation() / "opt/trino-server"
        (home / "etc/catalog").mkdir(parents=True)
        (home / "plugin").mkdir()
        (home / "plugin/memory").symlink_to(server / "plugin/memory")
        (home / "etc/catalog/memory.properties").write_text(
            f"connector.name=memory\nmemory.max-data-per-node={self._heap_mb // 2}MB\n"
        )
        is_coordinator = name == "coordinator"
        properties = {
            "coordinator": str(is_coordinator).lower(),
            **({"node-scheduler.include-coordinator": "false"} if is_coordinator else {}),
            "node.environment": "test",
            "node.id": name,
            "node.bind-ip": "127.0.0.1",
            "node.internal-address": "127.0.0.1",
            "http-server.http.port": self.port if is_coordinator else free_port(),
            "http-server.log.enabled": "false",
            "discovery.uri": f"http://127.0.0.1:{self.port}",
            "task.concurrency": 2,
        }
        config = home / "etc/config.properties"
        config.write_text("".join(f"{key}={value}\n" for key, value in properties.items()))
        command = [*self._java, "-Djdk.attach.allowAttachSelf=true", f"-Dconfig={config}"]
        command += ["-cp", f"{server}/lib/*", "io.trino.server.TrinoServer"]
        with (home / "log").open("w") as log:
            return subprocess.Popen(command, cwd=home, stdout=log, stderr=log)

    def _wait(self):
        deadline = time.monotonic() + _START_SECONDS
        logs = [self.folder / name / "log" for name in ("coordinator", *WORKERS)]
        active = "SELECT count(*) FROM system.runtime.nodes WHERE state = 'active'"
        while not (
            all("SERVER STARTED" in log.read_text() for log in logs)
            and self.run(active)[0][0] == len(logs)
        ):
            if time.monotonic() > deadline or any(node.poll() is not None for node in self._nodes):
                tails = "\n".join(log.read_text()[-2000:] for log in logs)
                raise RuntimeError(f"Trino did not start:\n{tails}")
            time.sleep(1)

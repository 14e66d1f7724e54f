import psutil
import pytest

from lars_path.runtime import memory

VERSION_2 = {
    "membership": "0::/job/step",
    "job/step/memory.max": "max",
    "job/step/memory.current": "100",
    "job/memory.max": "9000",
    "job/memory.current": "5000",
    "job/memory.stat": "anon 4700\nactive_file 100\ninactive_file 200",
}
# A container sees its own group at the root, although it is told the host's name for it.
VERSION_1 = {
    "membership": "5:cpu,cpuacct:/docker/a\n4:memory:/docker/a\n0::/",
    "memory/memory.limit_in_bytes": "9000",
    "memory/memory.usage_in_bytes": "5000",
    "memory/memory.stat": "inactive_file 1\ntotal_active_file 100\ntotal_inactive_file 200",
}


@pytest.mark.parametrize("files", [VERSION_1, VERSION_2])
def test_the_limit_of_a_control_group_is_seen(monkeypatch, tmp_path, files):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(text + "\n")
    monkeypatch.setattr(memory, "_MEMBERSHIP", tmp_path / "membership")
    monkeypatch.setattr(memory, "_CGROUPS", tmp_path)
    assert memory.available_memory() == 4300


@pytest.mark.skipif(not psutil.LINUX, reason="Only Linux enforces these limits.")
@pytest.mark.parametrize(("name", "field"), [("RLIMIT_AS", "vms"), ("RLIMIT_DATA", "data")])
def test_a_ulimit_is_seen(name, field):
    process, resource = psutil.Process(), getattr(psutil, name)
    soft, hard = process.rlimit(resource)
    process.rlimit(resource, (getattr(process.memory_info(), field) + 500_000_000, hard))
    try:
        memory.require_memory(3e8, "This", "Ask for less.")
        with pytest.raises(MemoryError, match=r"needs 0\.7 GB, but 0\.5 GB"):
            memory.require_memory(7e8, "This", "Ask for less.")
    finally:
        process.rlimit(resource, (soft, hard))

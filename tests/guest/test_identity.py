"""Each file is one file with the job's own path, whatever its file system does with inodes."""

import pytest

from rig.traces import read_trace

FORGET = "echo 3 >/proc/sys/vm/drop_caches"


def file_system(trace, mount_point):
    return next(entry for entry in trace.header["file_systems"]
                if entry["mount_point"] == mount_point)


def test_overlay_files_are_neither_merged_nor_split(traintrace, guest, capture):
    # The layers are new file systems, so a and b have the same inode number.
    guest.mount_ext4(guest.device("left"), "/lower")
    guest.mount_ext4(guest.device("right"), "/upper")
    guest.run("echo 1 >/lower/a; echo 2 >/upper/b; mkdir /upper/files /upper/work /overlay\n"
              "mv /upper/b /upper/files; cp /bin/busybox /lower/true\n"
              "mount -t overlay -o lowerdir=/lower,upperdir=/upper/files,workdir=/upper/work,"
              "xino=off overlay /overlay")
    trace = read_trace(traintrace, capture(
        f"cd /overlay; wc a b true; {FORGET}; ./true; wc a b; echo 3 >>a"))
    guest.run("umount /overlay /lower /upper")
    files = {file["path"]: file for file in trace.files.values() if file["drive"]}
    assert sorted(files) == ["/overlay/a", "/overlay/b", "/overlay/true"]
    assert all(len(trace.files_at(path)) == 1 for path in files)
    assert [f"/dev/{trace.drives[files[path]['drive']]['name']}"
            for path in ("/overlay/true", "/overlay/b")] == [guest.device("left"),
                                                             guest.device("right")]
    entry = file_system(trace, "/overlay")
    assert (entry["type"], entry["block_layer"]) == ("overlay", True)


@pytest.fixture(scope="module")
def trace(traintrace, guest, capture):
    """One capture of a btrfs snapshot, and of a job with a root of its own."""
    drive = guest.device("left")
    guest.run(f"mkfs.btrfs -q -f -K {drive}; mkdir /btrfs; mount -t btrfs {drive} /btrfs\n"
              "cd /btrfs; btrfs subvolume create a; echo 1 >a/f; btrfs subvolume snapshot a b")
    guest.run("mkdir -p /mnt/jail/data /mnt/set; cp /bin/busybox /mnt/jail; echo 1 >/mnt/set/f")
    path = capture(f"cd /btrfs; wc a/f b/f; {FORGET}; wc a/f b/f\n"
                   "unshare -m sh -ec 'mount --bind /mnt/set /mnt/jail/data\n"
                   "chroot /mnt/jail /busybox wc /data/f'")
    guest.run("umount /btrfs")
    return read_trace(traintrace, path)


def test_paths_are_those_of_the_jobs_root_and_mount_namespace(trace):
    assert len(trace.files_at("/data/f")) == 1


def test_a_btrfs_snapshot_has_files_of_its_own(trace):
    [one], [other] = trace.files_at("/btrfs/a/f"), trace.files_at("/btrfs/b/f")
    assert one["inode"] == other["inode"] and one["minor"] != other["minor"]


def test_fuse_has_file_events_and_says_that_it_has_no_block_layer(traintrace, guest, tmp_path):
    # bindfs passes on the inode numbers of both file systems, which are the same.
    guest.run("mkdir -p /source/a /source/b /fuse; for x in a b; do\n"
              "mount -t tmpfs tmpfs /source/$x; echo 123 >/source/$x/f; done; bindfs /source /fuse")
    said = guest.run("cd /fuse; traintrace capture -o /tmp/fuse.ttr -- "
                     f"sh -c 'wc a/f b/f; {FORGET}; sleep 0.2; wc b/f a/f'").stderr
    guest.run("umount /fuse")
    path = guest.get("/tmp/fuse.ttr", tmp_path / "fuse.ttr")
    trace = read_trace(traintrace, path)
    report = traintrace.json("analyze", path, "--path", "/fuse")
    [one], [other] = trace.files_at("/fuse/a/f"), trace.files_at("/fuse/b/f")
    assert one["inode"] == other["inode"]
    assert report["file_io"]["read_bytes"] == 16
    assert file_system(trace, "/fuse")["block_layer"] is False
    assert any("/fuse " in line and "block" in line for line in said.splitlines())
    assert any("/fuse " in warning and "block I/O" in warning for warning in report["warnings"])

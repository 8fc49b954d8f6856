/* What the BPF programs and the tracer tell each other. Private to one build: not a format. */
#pragma once

#include "bpf/uprobe_record.h"
#include "format/event.h"

/*
 * The kernel side names threads and files by keys, which are never 0 and are not reused. A key's
 * definition is in the ring of definitions before any record that holds the key is in another.
 */
#define DEFINITIONS_RING 0
#define RINGS_MAX 17

/* An event, with keys for its ids and the monotonic clock for its times. */
struct record {
	int64_t start_ns; /* 0 for an event that takes no time */
	int64_t end_ns;
	uint64_t offset, length;
	int64_t result;
	uint64_t thread;
	uint64_t object; /* a file's key, a drive's kernel_device, a waker's key, or 0 */
	uint16_t kind, flags;
};

/* An asynchronous request, from its submission to its completion. */
struct pending_request {
	struct record record;
	uint64_t request; /* the address of io_uring's own, if the offset or file is yet to come */
	uint8_t awaits_offset, awaits_file;
};

/* The kernel's own dev_t. */
#define KERNEL_MINOR_BITS 20
/* An NVMe multipath drive's requests are on hidden disks. Its number is from their names. */
#define DRIVE_MULTIPATH (1U << 31)
#define DRIVE_NAMESPACE_BITS 16

enum definition_kind {
	DEFINITION_THREAD,
	DEFINITION_FILE,
};

#define THREAD_NAME_BYTES 16

struct thread_definition {
	uint32_t kind;
	uint32_t pid, tid; /* in the tracer's namespace */
	uint32_t host_pid; /* in the first one */
	uint64_t key, process, parent;
	char name[THREAD_NAME_BYTES];
};

#define NAMES_BYTES 4096
#define NAME_BYTES 256

/* Sent only as far as `names` is used. */
struct file_definition {
	uint32_t kind;
	uint32_t mode;
	uint32_t device;	 /* of its file system */
	uint32_t seen_device;	 /* of the file system that its path is on */
	uint32_t special_device; /* for a block device, itself */
	uint64_t key, inode, size_bytes;
	uint32_t names_bytes;
	uint32_t below_mount_bytes; /* how much of `names` is under the file's mount point */
	char file_system[16];	    /* the type that the job sees */
	char btrfs_member[32];	    /* on btrfs, the name of one of its devices */
	uint8_t overlaid, by_daemon;
	uint8_t in_memory;
	uint8_t rooted; /* the names reach the root */
	/* The path's names from the last to the first, each ended by a NUL. */
	char names[NAMES_BYTES + NAME_BYTES];
};

/*
 * System calls, one name for those whose arguments have the same meaning. Each group is a range
 * that bpf/syscalls.h hands to one topic.
 */
enum syscall_kind {
	CALL_NONE,

	CALL_READ,
	CALL_PREAD,
	CALL_READV,
	CALL_PREADV,
	CALL_PREADV2,
	CALL_WRITE,
	CALL_PWRITE,
	CALL_WRITEV,
	CALL_PWRITEV,
	CALL_PWRITEV2,

	CALL_OPEN,
	CALL_CREAT,
	CALL_OPENAT,
	CALL_OPENAT2,
	CALL_STAT,
	CALL_STATAT,

	CALL_CLOSE,
	CALL_FSTAT,
	CALL_FSYNC,
	CALL_FDATASYNC,
	CALL_SYNC_RANGE,
	CALL_SYNCFS,
	CALL_SYNC,
	CALL_FADVISE,
	CALL_READAHEAD,
	CALL_MMAP,

	CALL_RECVFROM,
	CALL_RECVMSG,
	CALL_RECVMMSG,
	CALL_SENDTO,
	CALL_SENDMSG,
	CALL_SENDMMSG,

	CALL_POLL,
	CALL_SELECT,
	CALL_EPOLL,
	CALL_FUTEX,
	CALL_FUTEX_WAIT,
	CALL_SLEEP,
	CALL_RESTART, /* of an interrupted wait */
	CALL_WAIT_CHILD,

	CALL_LIST,
	CALL_FTRUNCATE,
	CALL_FALLOCATE,
	CALL_TRUNCATE,
	CALL_RENAME,
	CALL_UNLINK,

	CALL_AIO_SUBMIT,
	CALL_AIO_REAP,
	CALL_AIO_DESTROY,

	CALL_SENDFILE,
	CALL_SPLICE,

	CALL_MADVISE,
	CALL_EXIT, /* no event, but a last look at what the thread left open */

	CALL_MUNMAP,
	CALL_MREMAP, /* no event, but it may move a file's mapping */
};

#define SYSCALL_NUMBERS 512
#define SYSCALL_ARGUMENTS 6

/* All that differs between architectures. */
struct abi {
	uint8_t calls[SYSCALL_NUMBERS];		      /* enum syscall_kind */
	uint32_t argument_offsets[SYSCALL_ARGUMENTS]; /* in struct pt_regs */
	uint32_t number_offset;
	uint32_t compat_status, compat_flags; /* thread_info's bits in a 32-bit call */
	uint32_t o_direct;
};

enum follow {
	FOLLOW_COMMAND,
	FOLLOW_PROCESS,
	FOLLOW_CGROUP,
};

/* How the tracepoint io_uring_complete tells of a request, from the oldest form to the newest. */
enum uring_completion {
	URING_COMPLETION_BY_TAG,
	URING_COMPLETION_BY_REQUEST,
	URING_COMPLETION_BY_ENTRY,
};

struct path_settings {
	uint32_t page_bytes;
	uint32_t uring_request_argument; /* of the tracepoint for a submission */
	uint32_t uring_completion;	 /* enum uring_completion */
};

/* Offsets in bytes. */
struct btrfs_layout {
	int inode_to_root, root_to_device;
};

/* Fixed before the programs are loaded. */
struct bpf_settings {
	struct abi abi;
	struct path_settings paths;
	struct btrfs_layout btrfs;
	uint64_t secret; /* hides addresses */
	uint32_t pid_namespace, tracer_pid;
	uint8_t follows; /* enum follow */
	uint8_t filters_paths;
	uint32_t event_rings;
};

#define FOLDERS_MAX 64

/* What the user named. The tracer gives descriptors, and the kernel side finds their addresses. */
struct scope_state {
	uint32_t pid, folder_count;
	uint32_t helper_group; /* of the processes that the tracer runs for itself, or 0 */
	int cgroup_fd, folder_fds[FOLDERS_MAX];
	uint64_t cgroup_node, folder_inodes[FOLDERS_MAX];
	uint64_t adopted;  /* tasks, by the tracer's walks */
	uint64_t arrivals; /* moves into the cgroup */
	uint8_t resolved;
	uint8_t parents_first; /* a task waits for its parent's adoption */
};

#define SIGNAL_NUMBERS 32

/* Memory that both sides see. */
struct tallies {
	uint64_t lost_events;
	uint64_t lost_threads; /* which could not be followed */
	uint64_t compat_calls;
	int64_t signalled_ns[SIGNAL_NUMBERS]; /* when the command was last sent each signal */
};

/* A system call between its entry and its exit. */
struct call_state {
	uint64_t arguments[SYSCALL_ARGUMENTS];
	struct record record; /* as far as it is known */
	uint64_t file;	      /* the address of its struct file */
	uint32_t number;
	uint32_t call; /* enum syscall_kind */
};

/* A page fault, which is open while its record has a kind. */
struct fault_state {
	struct record record;
	uint64_t registers; /* their address, for a fault of user code */
	int64_t folded;	    /* with `share`, the count of mapped pages before it */
	int share;
	int member; /* which count */
};

/* Addresses that were found to map no data, when the job had mapped files this many times. */
struct plain_memory {
	uint64_t start, end, mappings_made;
};

/* A task belongs to the job if it has one of these. The tracer enrols one with a zeroed key. */
struct thread {
	uint64_t key, process, parent;
	uint64_t last_file; /* a key that is known to be defined */
	int64_t cpu_due_ns;
	int64_t woken_ns;
	uint64_t waker;
	struct call_state call;
	uint64_t aio_context; /* the last that it used */
	struct fault_state fault;
	struct plain_memory plain;
	uint16_t last_wait; /* enum wait */
	uint8_t defined;
	uint8_t dormant; /* not recorded until it has run exec */
	uint8_t is_command;
};

/* Lists the system calls that are recorded, and where their arguments are. */
#include "abi.h"

#include <fcntl.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <sys/user.h>

/* Newer than some C libraries. Numbers from 424 on are the same everywhere. */
#ifndef SYS_epoll_pwait2
#define SYS_epoll_pwait2 441
#endif
#ifndef SYS_futex_waitv
#define SYS_futex_waitv 449
#endif
#ifndef SYS_futex_wait
#define SYS_futex_wait 455
#endif

/* The kernel's struct pt_regs begins as the registers that ptrace shows. */
#define AT(name) offsetof(struct user_regs_struct, name)

const struct abi native_abi = {
#if defined(__x86_64__)
	.argument_offsets = { AT(rdi), AT(rsi), AT(rdx), AT(r10), AT(r8), AT(r9) },
	.number_offset = AT(orig_rax),
	.compat_status = 0x2, /* TS_COMPAT */
#elif defined(__aarch64__)
	.argument_offsets = { AT(regs[0]), AT(regs[1]), AT(regs[2]), AT(regs[3]), AT(regs[4]),
			      AT(regs[5]) },
	.number_offset = AT(regs[8]),
	.compat_flags = 1 << 22, /* TIF_32BIT */
#else
#error "capture knows the system calls of x86-64 and arm64 only"
#endif
	.o_direct = O_DIRECT,
	.calls = {
		[SYS_read] = CALL_READ,
		[SYS_pread64] = CALL_PREAD,
		[SYS_readv] = CALL_READV,
		[SYS_preadv] = CALL_PREADV,
		[SYS_preadv2] = CALL_PREADV2,
		[SYS_write] = CALL_WRITE,
		[SYS_pwrite64] = CALL_PWRITE,
		[SYS_writev] = CALL_WRITEV,
		[SYS_pwritev] = CALL_PWRITEV,
		[SYS_pwritev2] = CALL_PWRITEV2,
		[SYS_openat] = CALL_OPENAT,
		[SYS_openat2] = CALL_OPENAT2,
		[SYS_newfstatat] = CALL_STATAT,
		[SYS_statx] = CALL_STATAT,
		[SYS_close] = CALL_CLOSE,
		[SYS_fstat] = CALL_FSTAT,
		[SYS_fsync] = CALL_FSYNC,
		[SYS_fdatasync] = CALL_FDATASYNC,
		[SYS_sync_file_range] = CALL_SYNC_RANGE,
		[SYS_syncfs] = CALL_SYNCFS,
		[SYS_sync] = CALL_SYNC,
		[SYS_fadvise64] = CALL_FADVISE,
		[SYS_readahead] = CALL_READAHEAD,
		[SYS_mmap] = CALL_MMAP,
		[SYS_munmap] = CALL_MUNMAP,
		[SYS_mremap] = CALL_MREMAP,
		[SYS_recvfrom] = CALL_RECVFROM,
		[SYS_recvmsg] = CALL_RECVMSG,
		[SYS_recvmmsg] = CALL_RECVMMSG,
		[SYS_sendto] = CALL_SENDTO,
		[SYS_sendmsg] = CALL_SENDMSG,
		[SYS_sendmmsg] = CALL_SENDMMSG,
		[SYS_ppoll] = CALL_POLL,
		[SYS_pselect6] = CALL_SELECT,
		[SYS_epoll_pwait] = CALL_EPOLL,
		[SYS_epoll_pwait2] = CALL_EPOLL,
		[SYS_futex] = CALL_FUTEX,
		[SYS_futex_waitv] = CALL_FUTEX_WAIT,
		[SYS_futex_wait] = CALL_FUTEX_WAIT,
		[SYS_nanosleep] = CALL_SLEEP,
		[SYS_clock_nanosleep] = CALL_SLEEP,
		[SYS_wait4] = CALL_WAIT_CHILD,
		[SYS_waitid] = CALL_WAIT_CHILD,
		[SYS_restart_syscall] = CALL_RESTART,
		[SYS_getdents64] = CALL_LIST,
		[SYS_ftruncate] = CALL_FTRUNCATE,
		[SYS_fallocate] = CALL_FALLOCATE,
		[SYS_truncate] = CALL_TRUNCATE,
		[SYS_renameat] = CALL_RENAME,
		[SYS_renameat2] = CALL_RENAME,
		[SYS_unlinkat] = CALL_UNLINK,
		[SYS_io_submit] = CALL_AIO_SUBMIT,
		[SYS_io_getevents] = CALL_AIO_REAP,
		[SYS_io_pgetevents] = CALL_AIO_REAP,
		[SYS_io_destroy] = CALL_AIO_DESTROY,
		[SYS_sendfile] = CALL_SENDFILE,
		[SYS_splice] = CALL_SPLICE,
		[SYS_copy_file_range] = CALL_SPLICE,
		[SYS_madvise] = CALL_MADVISE,
		[SYS_exit] = CALL_EXIT,
		[SYS_exit_group] = CALL_EXIT,
#ifdef SYS_open
		[SYS_getdents] = CALL_LIST,
		[SYS_rename] = CALL_RENAME,
		[SYS_unlink] = CALL_UNLINK,
		[SYS_rmdir] = CALL_UNLINK,
		[SYS_open] = CALL_OPEN,
		[SYS_creat] = CALL_CREAT,
		[SYS_stat] = CALL_STAT,
		[SYS_lstat] = CALL_STAT,
		[SYS_poll] = CALL_POLL,
		[SYS_select] = CALL_SELECT,
		[SYS_epoll_wait] = CALL_EPOLL,
#endif
	},
};

/* Traffic on pipes and sockets: which channel and how many bytes, never which bytes. */
#pragma once

#include "../job/names.h"
#include "../kernel/user.h"

/* False if the file is no channel. */
static __always_inline bool channel_describe(struct record *record, const struct opened *opened,
					     bool sends)
{
	struct inode *inode = opened->inode;
	struct file *file = opened->file;

	if (opened->type == S_IFSOCK) {
		struct socket *socket = BPF_CORE_READ(file, private_data);

		record->flags = CHANNEL_SOCKET;
		if (BPF_CORE_READ(socket, sk, __sk_common.skc_family) != AF_UNIX)
			record->flags |= CHANNEL_NETWORK;
	} else if (opened->type != S_IFIFO) {
		return false;
	}
	record->kind = sends ? EVENT_SEND : EVENT_RECEIVE;
	record->offset = BPF_CORE_READ(inode, i_ino);
	return true;
}

static __always_inline uint64_t socket_call_flags(const struct call_state *call)
{
	if (call->call < CALL_RECVFROM)
		return 0;
	return call->call == CALL_RECVMSG || call->call == CALL_SENDMSG ? call->arguments[2]
									: call->arguments[3];
}

/* NCCL spins on such calls. One that gave up after its socket's time limit did wait. */
static __always_inline bool socket_polled_in_vain(const struct call_state *call)
{
	const struct record *record = &call->record;
	struct file *file;

	if (record->result != -EAGAIN || call->file || !(record->flags & CHANNEL_SOCKET))
		return false;
	file = file_of_descriptor(call->arguments[0]);
	return (socket_call_flags(call) & MSG_DONTWAIT) ||
	       (BPF_CORE_READ(file, f_flags) & O_NONBLOCK);
}

static __always_inline bool socket_enter(struct call_state *call, bool sends)
{
	struct opened opened = opened_file(file_of_descriptor(call->arguments[0]));

	/* A peek moves nothing, and its bytes would count twice. */
	if (!sends && (socket_call_flags(call) & MSG_PEEK))
		return false;
	return channel_describe(&call->record, &opened, sends);
}

static __always_inline void socket_exit(struct call_state *call)
{
	struct record *record = &call->record;
	uint64_t message = call->arguments[1];

	switch (call->call) {
	case CALL_RECVMSG:
	case CALL_SENDMSG:
		record->length =
			user_vector_bytes(user_field(struct user_msghdr, message, vector),
					  user_field(struct user_msghdr, message, vector_count));
		break;
	case CALL_RECVMMSG:
	case CALL_SENDMMSG:
		if (record->result > 0)
			record->result = record->length =
				user_messages_bytes(message, record->result);
		break;
	default:
		record->length = call->arguments[2];
	}
}

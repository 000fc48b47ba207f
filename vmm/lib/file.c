/* The host's end of a request about one of the guest's files. agent_request.h has the format. */
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <unistd.h>

#include "api.h"
#include "entry.h"
#include "fd.h"
#include "status.h"

#define MAX_PIECE_BYTES MIB

_Static_assert((int)VMM_FILE_WATCH == AGENT_REQUEST_WATCH &&
		       (int)VMM_CHANGE_RESTAMPED == AGENT_FILE_RESTAMPED,
	       "they travel as they are");

struct vmm_file {
	struct vmm_task *task;
	uint64_t action;
	int input, output, cancel;
	bool has_begun; /* Its first entry has been read. */
	struct entry entry;
};

static int await(const struct vmm_file *file, int fd, short events, struct error *err)
{
	struct pollfd wanted[] = { { fd, events, 0 }, { file->cancel, POLLRDHUP, 0 } };

	if (TEMP_FAILURE_RETRY(poll(wanted, ARRAY_LEN(wanted), -1)) < 0)
		return fail_errno(err, "cannot wait for the guest");
	return wanted[1].revents ? fail_as(err, VMM_ERROR_TIMEOUT, "the call was cancelled") : 0;
}

static enum vmm_error_code classify(int status)
{
	switch (status) {
	case ENOENT:
		return VMM_ERROR_NO_FILE;
	case EEXIST:
		return VMM_ERROR_EXISTS;
	case EACCES:
	case EPERM:
	case EROFS:
		return VMM_ERROR_DENIED;
	case ENOSPC:
	case EDQUOT:
	case EFBIG:
		return VMM_ERROR_NO_ROOM;
	case EIO:
	case ENOMEM:
	case EOVERFLOW:
		return VMM_ERROR_GUEST;
	default:
		return status > STATUS_FAILED ? VMM_ERROR_STATE : VMM_ERROR_INVALID;
	}
}

/* The guest's streams have ended, and its status says whether all was done. */
int file_finish(struct vmm_file *file, struct error *err)
{
	struct vmm_result result = { .size = sizeof(result) };
	struct vmm_error error;

	if (await(file, vmm_task_fd(file->task), POLLIN, err) < 0)
		return -1;
	if (vmm_task_wait(file->task, &result, &error) < 0)
		return api_fail(err, &error);
	if (!result.status)
		return 0;
	return fail_as(
		err, result.timed_out ? VMM_ERROR_TIMEOUT : (int)classify(result.status), "%s",
		result.reason[0] ? result.reason : "the guest's work on the file was killed");
}

static ssize_t receive(struct vmm_file *file, void *data, size_t capacity, struct error *err)
{
	if (await(file, file->output, POLLIN, err) < 0)
		return -1;
	ssize_t size = TEMP_FAILURE_RETRY(read(file->output, data, capacity));
	return size < 0 ? fail_errno(err, "cannot read from the guest") : size ?: file_finish(file, err);
}

/* Returns 1 with all of it, or 0 if there is no more. */
static int receive_all(struct vmm_file *file, void *data, size_t size, struct error *err)
{
	for (size_t done = 0; done < size;) {
		ssize_t more = receive(file, (char *)data + done, size - done, err);

		if (more <= 0)
			return (int)more;
		done += (size_t)more;
	}
	return 1;
}

static int receive_entry(struct vmm_file *file, struct error *err)
{
	struct entry *entry = &file->entry;
	int result = receive_all(file, &entry->head, sizeof(entry->head), err);
	bool is_owed = !file->has_begun && file->action != VMM_FILE_REMOVE;

	file->has_begun = true;
	if (result > 0) {
		int size = entry_measure(entry, err);

		is_owed = true;
		result = size < 0 ? -1 : receive_all(file, entry->texts, (size_t)size, err);
	}
	if (result == 0 && is_owed)
		return fail_as(err, VMM_ERROR_GUEST,
			       "the guest's description of a file is cut short");
	return result > 0 && entry_parse(entry, err) < 0 ? -1 : result;
}

/* A library must not raise SIGPIPE in its caller, or change the caller's handlers. */
static ssize_t write_quietly(int fd, const void *data, size_t size)
{
	sigset_t broken, before;

	sigemptyset(&broken);
	sigaddset(&broken, SIGPIPE);
	pthread_sigmask(SIG_BLOCK, &broken, &before);
	ssize_t written = write(fd, data, size);
	int cause = errno;
	if (written < 0 && cause == EPIPE)
		sigtimedwait(&broken, NULL, &(struct timespec){ 0 });
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	errno = cause;
	return written;
}

int file_send(struct vmm_file *file, const char *data, size_t size, struct error *err)
{
	while (size) {
		ssize_t written = write_quietly(file->input, data, size);

		if (written < 0 && errno == EPIPE)
			return file_finish(file, err) < 0
				       ? -1
				       : fail_as(err, VMM_ERROR_GUEST,
						 "the guest has stopped reading");
		if (written < 0 && await(file, file->input, POLLOUT, err) < 0)
			return -1;
		data += MAX(written, 0);
		size -= (size_t)MAX(written, 0);
	}
	return 0;
}

static int send_piece(struct vmm_file *file, const char *data, uint32_t size, struct error *err)
{
	if (file->input < 0)
		return fail_as(err, VMM_ERROR_INVALID, "the file is not open for writing");
	return file_send(file, (const char *)&size, sizeof(size), err) < 0
		       ? -1
		       : file_send(file, data, size, err);
}

int file_begin(struct request request, const struct vmm_file_options *options,
	       struct api_listener listener, struct vmm_file **opened, struct error *err)
{
	struct vmm_file *file = *opened = malloc(sizeof(*file));

	if (!file)
		return fail(err, "out of memory");
	*file = (struct vmm_file){ .action = options ? options->action : 0,
				   .input = -1,
				   .output = -1,
				   .cancel = options && options->cancel_socket
						     ? (int)options->cancel_socket
						     : -1 };
	if (task_begin(request, listener, &file->task, err) < 0)
		return -1;
	file->input = vmm_task_take_stream(file->task, STDIN_FILENO);
	file->output = vmm_task_take_stream(file->task, STDOUT_FILENO);
	close(vmm_task_take_stream(file->task, STDERR_FILENO));
	if (options && file->action != VMM_FILE_WRITE)
		fd_close(&file->input);
	else if (fd_set_nonblocking(file->input) < 0)
		return fail_errno(err, "cannot set up a pipe");
	return 0;
}

int vmm_file_open(struct vmm_sandbox *sandbox, const struct vmm_file_options *options,
		  struct vmm_file **opened, struct vmm_error *error)
{
	struct file_request request = { .to = api_address(sandbox) };
	struct error err;

	*opened = NULL;

	if (api_take(&request.file, sizeof(request.file), options, &err) == 0 &&
	    file_begin(REQUEST_OF(file_request, &request), &request.file, sandbox->listener, opened,
		       &err) == 0)
		return 0;
	vmm_file_close(*opened);
	*opened = NULL;
	return api_result(-1, &err, error);
}

int vmm_file_next(struct vmm_file *file, const struct vmm_file_info **info, struct vmm_error *error)
{
	struct error err;
	int result = file->input >= 0 ? send_piece(file, "", 0, &err) : 0;

	fd_close(&file->input);
	if (result == 0 && !(file->action == VMM_FILE_READ && file->has_begun))
		result = receive_entry(file, &err);
	*info = result > 0 ? &file->entry.info : NULL;
	return api_result(result, &err, error);
}

int vmm_file_read(struct vmm_file *file, void *data, size_t capacity, size_t *size,
		  struct vmm_error *error)
{
	struct error err;
	ssize_t result = 0;

	if (file->action != VMM_FILE_READ || !capacity)
		result = fail_as(
			&err, VMM_ERROR_INVALID,
			"the file is not open for reading, or there is no room to read into");
	else if (!file->has_begun)
		result = receive_entry(file, &err);
	if (result >= 0)
		result = receive(file, data, capacity, &err);
	*size = (size_t)MAX(result, 0);
	return api_result(result < 0 ? -1 : 0, &err, error);
}

int vmm_file_write(struct vmm_file *file, const void *data, size_t size, struct vmm_error *error)
{
	struct error err;

	for (size_t done = 0; done < size; done += MAX_PIECE_BYTES)
		if (send_piece(file, (const char *)data + done,
			       (uint32_t)MIN(size - done, MAX_PIECE_BYTES), &err) < 0)
			return api_result(-1, &err, error);
	return 0;
}

int vmm_file_fd(const struct vmm_file *file)
{
	return file->output;
}

void vmm_file_close(struct vmm_file *file)
{
	if (!file)
		return;
	vmm_task_free(file->task);
	fd_close(&file->input);
	fd_close(&file->output);
	free(file);
}

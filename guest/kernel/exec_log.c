// SPDX-License-Identifier: Apache-2.0 OR GPL-2.0-only
/*
 * Records each program that starts, for the agent. This file is compiled into our kernels.
 *
 * Linux's audit system can do the same, but it slows every system call, and BPF would need the
 * whole of tracing. A handler of binary formats costs nothing outside execve(), and needs no change
 * to Linux's own files. Ours accepts no binary. It only arranges to be called again just before the
 * process returns to user mode, when the new program's arguments are still as they were given.
 */
#include <linux/binfmts.h>
#include <linux/cgroup.h>
#include <linux/cred.h>
#include <linux/file.h>
#include <linux/mm.h>
#include <linux/poll.h>
#include <linux/proc_fs.h>
#include <linux/slab.h>
#include <linux/task_work.h>
#include <linux/uaccess.h>

#include "exec_log.h"

/* With this many records unread, a program waits for the reader, though not for ever. */
#define BACKLOG 256
#define BACKLOG_WAIT (10 * HZ)

struct attempt {
	struct callback_head work;
	u64 exec_id; /* The process has another one if its execve() has succeeded. */
};

struct entry {
	struct list_head link;
	struct exec_record record; /* The unused end of its arguments is not allocated. */
};

static DEFINE_SPINLOCK(lock);
static LIST_HEAD(entries);
static unsigned int entry_count;
static bool has_reader;
static DECLARE_WAIT_QUEUE_HEAD(readable);
static DECLARE_WAIT_QUEUE_HEAD(has_room);

static void copy_path(struct exec_record *record)
{
	char *buffer = kmalloc(PATH_MAX, GFP_KERNEL);
	struct file *program = get_mm_exe_file(current->mm);
	const char *path = buffer && program ? file_path(program, buffer, PATH_MAX) : NULL;

	if (!IS_ERR_OR_NULL(path))
		strscpy(record->path, path, sizeof(record->path));
	if (program)
		fput(program);
	kfree_sensitive(buffer);
}

static struct entry *describe_current(void)
{
	unsigned long start = current->mm->arg_start, whole = current->mm->arg_end - start;
	size_t size = min(whole, sizeof_field(struct exec_record, arguments));
	struct entry *entry = kzalloc(offsetof(struct entry, record.arguments) + size, GFP_KERNEL);
	struct exec_record *record;

	if (!entry)
		return NULL;
	record = &entry->record;
	record->pid = task_tgid_nr(current);
	record->parent = task_ppid_nr(current);
	record->uid = from_kuid(&init_user_ns, current_euid());
	record->argument_bytes =
		size - copy_from_user(record->arguments, (const char __user *)start, size);
	record->is_cut = record->argument_bytes < whole;
	copy_path(record);
	rcu_read_lock();
	cgroup_path(task_dfl_cgroup(current), record->cgroup, sizeof(record->cgroup));
	rcu_read_unlock();
	return entry;
}

static void add_entry(struct entry *entry)
{
	wait_event_killable_timeout(has_room, READ_ONCE(entry_count) < BACKLOG, BACKLOG_WAIT);
	spin_lock(&lock);
	if (has_reader) {
		entry->record.time_ns = ktime_get_ns();
		list_add_tail(&entry->link, &entries);
		entry_count++;
		entry = NULL;
	}
	spin_unlock(&lock);
	kfree_sensitive(entry);
	wake_up(&readable);
}

static struct entry *take_entry(void)
{
	struct entry *entry;

	spin_lock(&lock);
	entry = list_first_entry_or_null(&entries, struct entry, link);
	if (entry) {
		list_del(&entry->link);
		entry_count--;
	}
	spin_unlock(&lock);
	wake_up(&has_room);
	return entry;
}

static void end_attempt(struct callback_head *work)
{
	struct attempt *attempt = container_of(work, struct attempt, work);
	bool has_started = current->mm && current->self_exec_id != attempt->exec_id;
	struct entry *entry = has_started ? describe_current() : NULL;

	if (entry)
		add_entry(entry);
	kfree(attempt);
}

/* This is called for a script and then again for its interpreter, which is the same attempt. */
static int begin_attempt(struct linux_binprm *binary)
{
	struct attempt *attempt;

	if (!READ_ONCE(has_reader) || binary->interp != binary->filename)
		return -ENOEXEC;
	attempt = kmalloc(sizeof(*attempt), GFP_KERNEL);
	if (!attempt)
		return -ENOMEM;
	attempt->exec_id = current->self_exec_id;
	init_task_work(&attempt->work, end_attempt);
	if (task_work_add(current, &attempt->work, TWA_RESUME))
		kfree(attempt);
	return -ENOEXEC;
}

static int open_log(struct inode *inode, struct file *file)
{
	bool is_taken;

	spin_lock(&lock);
	is_taken = has_reader;
	has_reader = true;
	spin_unlock(&lock);
	return is_taken ? -EBUSY : 0;
}

static int release_log(struct inode *inode, struct file *file)
{
	struct entry *entry;

	spin_lock(&lock);
	has_reader = false;
	spin_unlock(&lock);
	while ((entry = take_entry()))
		kfree_sensitive(entry);
	return 0;
}

static ssize_t read_log(struct file *file, char __user *buffer, size_t capacity, loff_t *offset)
{
	struct entry *entry = take_entry();
	ssize_t size;

	if (!entry)
		return -EAGAIN;
	size = min(capacity,
		   offsetof(struct exec_record, arguments) + entry->record.argument_bytes);
	if (copy_to_user(buffer, &entry->record, size))
		size = -EFAULT;
	kfree_sensitive(entry);
	return size;
}

static __poll_t poll_log(struct file *file, struct poll_table_struct *table)
{
	poll_wait(file, &readable, table);
	return READ_ONCE(entry_count) ? EPOLLIN : 0;
}

static int __init exec_log_init(void)
{
	static const struct proc_ops operations = { .proc_open = open_log,
						    .proc_release = release_log,
						    .proc_read = read_log,
						    .proc_poll = poll_log };
	static struct linux_binfmt format = { .load_binary = begin_attempt };

	insert_binfmt(&format);
	return proc_create(EXEC_LOG_FILE, 0400, NULL, &operations) ? 0 : -ENOMEM;
}

/* The handler that is inserted last is asked first, and so sees every binary. */
late_initcall(exec_log_init);

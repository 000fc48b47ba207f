vmm_library(supervisor_tasks
	agent.c attachment.c backlog.c cloning.c task.c task_spec.c tasks.c time_sync.c
	transcript.c)
target_link_libraries(supervisor_tasks PUBLIC supervisor_log wire)

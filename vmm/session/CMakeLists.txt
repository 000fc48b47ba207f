vmm_library(session
	agent_io.c attachment.c backlog.c cloning_io.c console.c saved_state.c session_loop.c
	task_io.c task_table.c time_sync.c transcript.c)
target_link_libraries(session PUBLIC protocol wire)

vmm_helper(vmm-session main.c notify.c)
target_link_libraries(vmm-session PRIVATE session jail)
vmm_start_quickly(vmm-session)

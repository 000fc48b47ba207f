vmm_library(supervisor_tasks agent.c cloning.c session.c task.c task_spec.c tasks.c)
target_link_libraries(supervisor_tasks PUBLIC supervisor_log jail wire)

vmm_library(supervisor_requests dispatch.c replies.c sandbox_requests.c task_requests.c)
target_link_libraries(supervisor_requests PUBLIC supervisor_job)

vmm_library(supervisor_job copies.c first_boot.c interruption.c job.c pool_slot.c spare.c)
target_link_libraries(supervisor_job PUBLIC supervisor_lifecycle archive_stream)

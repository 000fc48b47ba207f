vmm_library(supervisor_save evidence.c freeze.c manifest.c save.c saved_tasks.c steps.c)
target_link_libraries(supervisor_save PUBLIC supervisor_clients supervisor_network supervisor_record)

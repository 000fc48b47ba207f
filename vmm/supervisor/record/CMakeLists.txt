vmm_library(supervisor_record directory.c record_writer.c)
target_link_libraries(supervisor_record PUBLIC audit)

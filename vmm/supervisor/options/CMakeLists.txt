vmm_library(supervisor_options clone.c moved_root.c origin.c settings.c)
target_link_libraries(supervisor_options PUBLIC supervisor_network)

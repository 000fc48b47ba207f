vmm_library(io io.c io_poll.c io_uring.c)
target_link_libraries(io PUBLIC base PRIVATE PkgConfig::uring)

vmm_library(protocol helper.c reply.c request.c)
target_include_directories(protocol PUBLIC ../include)
target_link_libraries(protocol PUBLIC base)

add_subdirectory(agent)
add_subdirectory(archive)

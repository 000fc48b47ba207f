vmm_library(cli doctor.c options.c pumps.c quantity.c run.c say.c signals.c terminal.c)
target_link_libraries(cli PUBLIC base libvmm)

add_executable(vmm main.c)
set_target_properties(vmm PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
target_link_libraries(vmm PRIVATE cli)

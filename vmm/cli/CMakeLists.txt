vmm_library(cli
	audit.c commands.c config_file.c cp.c diff.c doctor.c env_file.c flags.c help.c image.c
	inspect.c lifecycle.c listing.c logs.c options.c output.c parser.c pumps.c quantity.c run.c
	pool.c say.c signals.c snapshot.c ssh.c tasks.c terminal.c terminal_filter.c volume.c)
target_link_libraries(cli PUBLIC document locate protocol libvmm PRIVATE PkgConfig::jansson)

add_executable(vmm main.c)
set_target_properties(vmm PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${CMAKE_BINARY_DIR})
target_link_libraries(vmm PRIVATE cli)
vmm_start_quickly(vmm)

add_executable(describe describe.c python_table.c)
target_link_libraries(describe PRIVATE cli)
add_custom_command(OUTPUT vmm.1 vmm.bash vmm.zsh DEPENDS describe
	COMMAND describe man >vmm.1
	COMMAND describe bash >vmm.bash
	COMMAND describe zsh >vmm.zsh)
if(NOT VMM_SANITIZE)
	add_custom_target(manual ALL DEPENDS vmm.1 vmm.bash vmm.zsh)
endif()

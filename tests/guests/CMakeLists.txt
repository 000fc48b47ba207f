# Kernels of a few lines each, which do what Linux will not.
foreach(name bad_driver console_flood hang port_sweep pvpanic triple_fault)
	add_executable(${name} ${name}.c)
	set_target_properties(${name} PROPERTIES POSITION_INDEPENDENT_CODE OFF SUFFIX .elf)
	target_include_directories(${name} PRIVATE ../../boot ../../vmm/base)
	target_compile_options(${name} PRIVATE -fno-pic -fno-stack-protector -mno-sse -mno-mmx)
	target_link_options(${name} PRIVATE
		-nostdlib -static LINKER:-Ttext-segment=0x1000000,--entry=start)
endforeach()

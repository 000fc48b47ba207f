vmm_library(stack
	dns.c flows.c lookups.c nic.c packet.c streams.c tcp_buffer.c tcp_input.c
	tcp_output.c udp.c)
target_link_libraries(stack PUBLIC gateway wire)

vmm_helper(vmm-stack main.c)
target_link_libraries(vmm-stack PRIVATE stack)

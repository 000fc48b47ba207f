vmm_library(supervisor_network
	advice.c ca.c egress.c flows.c gateway.c gateway_events.c hints.c ingress.c lookups.c
	names.c network.c network_config.c network_options.c peers.c ports.c rate_limiter.c
	trust.c upstream.c variables.c withheld.c)
target_link_libraries(supervisor_network PUBLIC supervisor_guest policy)

vmm_helper(vmm-resolve resolver.c)
target_link_libraries(vmm-resolve PRIVATE jail policy protocol)

vmm_library(relay
	authority.c base64.c end.c flow.c frames.c http.c mask.c request.c response.c secrets.c
	sniff.c terms.c tls.c websocket.c withheld.c)
target_link_libraries(relay PUBLIC gateway http1 policy PkgConfig::openssl)

vmm_helper(vmm-relay main.c)
target_link_libraries(vmm-relay PRIVATE relay)

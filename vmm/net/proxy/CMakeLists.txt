find_library(HTTP_PARSER http_parser REQUIRED)

vmm_library(relay
	authority.c base64.c end.c flow.c frames.c http.c mask.c request.c response.c secrets.c
	sniff.c terms.c tls.c websocket.c withheld.c)
target_link_libraries(relay PUBLIC gateway policy PkgConfig::openssl PRIVATE ${HTTP_PARSER})

vmm_helper(vmm-relay main.c)
target_link_libraries(vmm-relay PRIVATE relay)

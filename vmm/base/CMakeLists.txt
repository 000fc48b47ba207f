vmm_library(base
	bitmap.c error.c fd.c fields.c guest_memory.c ipv4.c lines.c message.c part.c pattern.c pollset.c program.c
	ring.c scatter.c signal_name.c text.c text_buffer.c text_file.c text_stream.c thread.c tree.c unix_socket.c
	variable_names.c)

add_subdirectory(document)

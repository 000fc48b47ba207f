foreach(folder layer store ext4 copy image snapshot diff)
	add_subdirectory(${folder})
endforeach()

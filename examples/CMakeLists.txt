add_subdirectory(demo)
add_subdirectory(hrx-host)

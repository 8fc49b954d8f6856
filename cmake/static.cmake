# The target `static` links the same objects into static/traintrace, which needs no library.
# A file in FOLDER/static/ comes first, so the linker takes it in place of its namesake in FOLDER/.
file(GLOB static_sources CONFIGURE_DEPENDS capture/static/*.c)
add_executable(static EXCLUDE_FROM_ALL cli/main.c ${static_sources})
set_target_properties(static PROPERTIES OUTPUT_NAME traintrace RUNTIME_OUTPUT_DIRECTORY static)

# By their files, since the targets would bring their shared libraries along.
foreach(folder commands capture replay exchange analyze workload format base)
  add_dependencies(static ${folder})
  target_link_libraries(static PRIVATE $<TARGET_FILE:${folder}>)
endforeach()
# libarchive needs these only for formats that are not read.
list(REMOVE_ITEM libarchive_STATIC_LDFLAGS -lacl -llz4 -lxml2)
foreach(library ${libraries})
  target_link_libraries(static PRIVATE ${${library}_STATIC_LDFLAGS})
endforeach()
target_link_libraries(static PRIVATE unistring Threads::Threads m)

# glibc warns of each function that would load the host's modules, such as getpwuid and dlopen.
target_link_options(static PRIVATE -static LINKER:--gc-sections,--strip-debug,--fatal-warnings)

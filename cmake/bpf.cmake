# Compiles the BPF programs into a skeleton header, which embeds them in the capture library.
find_program(BPF_CLANG NAMES clang clang-19 clang-18 clang-17 clang-16 clang-15 clang-14 REQUIRED)
find_program(BPFTOOL bpftool PATHS /usr/sbin /sbin REQUIRED)

set(bpf_folder ${PROJECT_BINARY_DIR}/bpf)
file(MAKE_DIRECTORY ${bpf_folder})
file(GLOB_RECURSE bpf_headers CONFIGURE_DEPENDS bpf/*.h)
list(TRANSFORM libbpf_INCLUDE_DIRS PREPEND -I OUTPUT_VARIABLE bpf_includes)

# Version 2 of the instruction set has no fetching atomics, which arm64 lacks before Linux 5.18.
# Passing the object through bpftool's linker drops its DWARF and keeps its BTF.
add_custom_command(
  OUTPUT ${bpf_folder}/programs.skel.h
  COMMAND ${BPF_CLANG} -target bpf -mcpu=v2 -std=gnu11 -O2 -g -Wall
          "$<$<BOOL:${TRAINTRACE_WERROR}>:-Werror>" -fdebug-prefix-map=${PROJECT_SOURCE_DIR}=.
          -I${PROJECT_SOURCE_DIR}/include ${bpf_includes}
          -idirafter ${CMAKE_SYSROOT}/usr/include/${CMAKE_LIBRARY_ARCHITECTURE}
          -c ${PROJECT_SOURCE_DIR}/bpf/programs.bpf.c -o programs.full.o
  COMMAND ${BPFTOOL} gen object programs.o programs.full.o
  COMMAND ${BPFTOOL} gen skeleton programs.o name programs > programs.skel.part
  COMMAND ${CMAKE_COMMAND} -E rename programs.skel.part programs.skel.h
  DEPENDS bpf/programs.bpf.c ${bpf_headers} include/bpf/record.h include/format/event.h
          include/bpf/uprobe_record.h
  WORKING_DIRECTORY ${bpf_folder}
  COMMENT "Building the BPF programs"
  COMMAND_EXPAND_LISTS VERBATIM)
target_sources(capture PRIVATE ${bpf_folder}/programs.skel.h)
target_include_directories(capture SYSTEM PRIVATE ${bpf_folder})

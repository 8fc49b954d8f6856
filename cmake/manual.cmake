# Makes the manual pages and bash's completion in manual/, from the commands' own option tables.
if(CMAKE_CROSSCOMPILING AND NOT CMAKE_CROSSCOMPILING_EMULATOR)
  message(STATUS "The manual's generator cannot run here, so no manual pages are made")
  return()
endif()

file(GLOB manual_sources CONFIGURE_DEPENDS cli/manual/*.c)
add_executable(traintrace-manual cli/main.c cli/mpi/commands.c ${manual_sources})
target_link_libraries(traintrace-manual PRIVATE commands capture)
embed_bytes(traintrace.1 cli/manual/traintrace.1)
target_include_directories(traintrace-manual PRIVATE ${PROJECT_BINARY_DIR}/tables)

set(manual_folder ${PROJECT_BINARY_DIR}/manual)
set(completion_template ${PROJECT_SOURCE_DIR}/cli/manual/completion.bash)
add_custom_command(
  OUTPUT ${manual_folder}/traintrace.bash
  COMMAND ${CMAKE_COMMAND} -E rm -rf ${manual_folder} ${manual_folder}.part
  COMMAND ${CMAKE_COMMAND} -E make_directory ${manual_folder}.part
  COMMAND traintrace-manual ${manual_folder}.part < ${completion_template}
  COMMAND ${CMAKE_COMMAND} -E rename ${manual_folder}.part ${manual_folder}
  DEPENDS traintrace-manual ${completion_template}
  COMMENT "Writing the manual pages"
  VERBATIM)
add_custom_target(man ALL DEPENDS ${manual_folder}/traintrace.bash)

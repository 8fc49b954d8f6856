# One program for each *_test.c under unit/. All share unit/support/.
file(GLOB_RECURSE tests CONFIGURE_DEPENDS unit/*_test.c)
file(GLOB support CONFIGURE_DEPENDS unit/support/*.c)

add_library(test_support STATIC ${support})
target_link_libraries(test_support PUBLIC capture replay exchange PkgConfig::cunit)
# Tests may include a folder's private headers, as "../../../replay/engine/engine.h".
target_compile_definitions(test_support PUBLIC SOURCE_DIR="${PROJECT_SOURCE_DIR}")

add_custom_target(unit_tests)
foreach(source ${tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
  add_dependencies(unit_tests ${name})
  set_tests_properties(${name} PROPERTIES TIMEOUT 300)
endforeach()

set(chart_kit axis.c chart.c page.c plot.c)
list(TRANSFORM chart_kit PREPEND ${PROJECT_SOURCE_DIR}/cli/html/)
target_sources(chart_test PRIVATE ${chart_kit})
target_link_libraries(range_test PRIVATE commands)

add_subdirectory(rig)
add_subdirectory(bench/programs)
add_subdirectory(standin)
add_subdirectory(fuzz)

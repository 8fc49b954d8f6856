cmake_minimum_required(VERSION 3.19)
project(traintrace VERSION 0.1.0 LANGUAGES C)

if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE RelWithDebInfo CACHE STRING "" FORCE)
endif()
set(CMAKE_C_STANDARD 11)
set(CMAKE_C_EXTENSIONS ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
option(TRAINTRACE_WERROR "Treat compiler warnings as errors" OFF)

add_compile_definitions(_GNU_SOURCE _FILE_OFFSET_BITS=64 TRAINTRACE_VERSION="${PROJECT_VERSION}")
add_compile_options(-Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes
                    -Wno-missing-field-initializers $<$<C_COMPILER_ID:GNU>:-Wno-format-truncation>
                    $<$<BOOL:${TRAINTRACE_WERROR}>:-Werror>)
include_directories(include)

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)
set(libraries json-c libzstd zlib liburing blkid libbpf libelf yaml-0.1 libsodium libarchive)
foreach(library ${libraries})
  pkg_check_modules(${library} REQUIRED IMPORTED_TARGET ${library})
endforeach()
find_library(unistring unistring REQUIRED) # it has no pkg-config file

# Each folder is a library, and links only to the folders that it may use.
function(add_folder name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS ${name}/*.c)
  list(FILTER sources EXCLUDE REGEX "/${name}/static/[^/]*$")
  add_library(${name} STATIC ${sources})
  target_link_libraries(${name} PUBLIC ${ARGN})
endfunction()

add_folder(base PkgConfig::json-c ${unistring} Threads::Threads m)
add_folder(format base PkgConfig::libzstd PkgConfig::zlib)
add_folder(capture format PkgConfig::libbpf PkgConfig::libelf)
add_folder(workload format PkgConfig::yaml-0.1)
add_folder(analyze workload)
add_folder(replay workload PkgConfig::liburing PkgConfig::blkid)
add_folder(exchange analyze PkgConfig::libsodium PkgConfig::libarchive)
include(cmake/bpf.cmake)
include(cmake/tables.cmake)

file(GLOB_RECURSE cli_sources CONFIGURE_DEPENDS cli/*.c)
list(FILTER cli_sources EXCLUDE REGEX "/cli/(main\\.c|(mpi|manual)/[^/]*)$")
add_library(commands STATIC ${cli_sources})
target_link_libraries(commands PUBLIC replay exchange)
add_executable(traintrace cli/main.c)
target_link_libraries(traintrace PRIVATE commands capture)

# MPI libraries are not binary compatible with each other, so only this program links to one.
find_package(MPI COMPONENTS C QUIET)
if(MPI_C_FOUND)
  file(GLOB mpi_sources CONFIGURE_DEPENDS cli/mpi/*.c)
  add_executable(traintrace-mpi ${mpi_sources})
  target_link_libraries(traintrace-mpi PRIVATE commands MPI::MPI_C)
else()
  message(STATUS "No MPI was found, so traintrace-mpi is not built")
endif()

include(cmake/static.cmake)
include(cmake/manual.cmake)
include(cmake/install.cmake)
include(cmake/package.cmake)

include(CTest)
pkg_check_modules(cunit IMPORTED_TARGET cunit)
if(BUILD_TESTING AND cunit_FOUND)
  add_subdirectory(tests)
endif()

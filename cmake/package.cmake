# The target `package` makes a .deb of each program, so that a host that only captures gets no MPI.
set(CPACK_GENERATOR DEB)
set(CPACK_DEB_COMPONENT_INSTALL ON)
set(CPACK_COMPONENTS_ALL ${programs})
set(CPACK_PACKAGE_CONTACT "The traintrace authors" CACHE STRING "The packages' maintainer")
set(CPACK_PACKAGE_DESCRIPTION_SUMMARY "measure how busy a drive would keep a job's accelerators")
set(CPACK_STRIP_FILES ON)
set(CPACK_PRE_BUILD_SCRIPTS ${PROJECT_SOURCE_DIR}/cmake/package_finish.cmake)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_PACKAGE_SECTION admin)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)

set(CPACK_DEBIAN_TRAINTRACE_PACKAGE_NAME traintrace)
set(CPACK_DEBIAN_TRAINTRACE_PACKAGE_SUGGESTS "bash-completion, fio, traintrace-mpi")
set(CPACK_DEBIAN_TRAINTRACE_DESCRIPTION
    "Records a training job's file and block I/O with eBPF, analyzes it, and
replays it on another drive to report accelerator utilization.")

set(CPACK_DEBIAN_TRAINTRACE-MPI_PACKAGE_NAME traintrace-mpi)
set(CPACK_DEBIAN_TRAINTRACE-MPI_PACKAGE_DEPENDS "traintrace (= ${PROJECT_VERSION})")
if(MPI_C_LIBRARIES MATCHES mpich)
  set(CPACK_DEBIAN_TRAINTRACE-MPI_PACKAGE_RECOMMENDS mpich)
else()
  set(CPACK_DEBIAN_TRAINTRACE-MPI_PACKAGE_RECOMMENDS openmpi-bin)
endif()
set(CPACK_DEBIAN_TRAINTRACE-MPI_DESCRIPTION
    "Runs traintrace's replay, sweep and qualify on many hosts under mpirun,
and gives one result.")

include(CPack)

# Sets slab_libraries, slab_library_flags and slab_includes, or stops and names all that is missing.

set(missing "")

macro(slab_require library header package)
  find_library(SLAB_${library}_LIBRARY ${library})
  find_path(SLAB_${library}_INCLUDE ${header} PATH_SUFFIXES openjpeg-2.5 openjpeg-2.4)
  if(SLAB_${library}_LIBRARY AND SLAB_${library}_INCLUDE)
    list(APPEND slab_libraries ${SLAB_${library}_LIBRARY})
    list(APPEND slab_includes ${SLAB_${library}_INCLUDE})
    string(APPEND slab_library_flags "-l${library} ")
  else()
    list(APPEND missing ${package})
  endif()
endmacro()

# scripts/install-packages.sh reads the package names from these lines.
slab_require(curl curl/curl.h libcurl4-openssl-dev)
slab_require(crypto openssl/evp.h libssl-dev)
slab_require(lz4 lz4.h liblz4-dev)
slab_require(zstd zstd.h libzstd-dev)
slab_require(deflate libdeflate.h libdeflate-dev)
slab_require(isal isa-l/igzip_lib.h libisal-dev)
slab_require(bz2 bzlib.h libbz2-dev)
slab_require(aec libaec.h libaec-dev)
slab_require(xxhash xxhash.h libxxhash-dev)
slab_require(memcached libmemcached/memcached.h libmemcached-dev)
slab_require(expat expat.h libexpat1-dev)
slab_require(csv csv.h libcsv-dev)
slab_require(netcdf netcdf.h libnetcdf-dev)
slab_require(lzma lzma.h liblzma-dev)
slab_require(openjp2 openjpeg.h libopenjp2-7-dev)
slab_require(zfp zfp.h libzfp-dev)
slab_require(charls charls/charls.h libcharls-dev)

if(missing)
  list(REMOVE_DUPLICATES missing)
  list(JOIN missing " " missing)
  message(FATAL_ERROR "hyperslab needs libraries that are not installed. On Debian or Ubuntu:\n"
                      "  sudo apt-get install ${missing}\n")
endif()

list(APPEND slab_libraries m pthread)
string(APPEND slab_library_flags "-lm -lpthread")

# What is installed beside the libraries, the headers and the command; and the tarball.
EXTRA_DIST += CONTRIBUTING.md bench cli/manual.awk docs examples libspmx.map pyproject.toml python tests
EXTRA_DIST += spmx.pc.in spmx-config.cmake.in spmx-config-version.cmake.in

nodist_man1_MANS = spmx.1
CLEANFILES += spmx.1
spmx.1: spmx$(EXEEXT) $(srcdir)/cli/manual.awk
	$(AM_V_GEN)./spmx --help > $@.help && \
	  $(AWK) -v version='$(VERSION)' -f $(srcdir)/cli/manual.awk $@.help > $@.new && \
	  rm $@.help && mv $@.new $@

# The package files are written only now, because `make install prefix=...` may differ from what was configured.
# Outside /usr/lib, spmx.pc sets a run path, so that programs start with no LD_LIBRARY_PATH.
package_files = pkgconfig/spmx.pc cmake/spmx/spmx-config.cmake cmake/spmx/spmx-config-version.cmake
private_libs = $(LIBS) $(OPENMP_CFLAGS) -lstdc++ -lm -ldl -lpthread -rdynamic
install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(libdir)/pkgconfig' '$(DESTDIR)$(libdir)/cmake/spmx' '$(DESTDIR)$(docdir)'
	case '$(libdir)' in /lib* | /usr/lib*) rpath= ;; *) rpath='-Wl,-rpath,$${libdir}' ;; esac; \
	for file in $(package_files); do \
	  sed -e 's|@prefix[@]|$(prefix)|' -e 's|@libdir[@]|$(libdir)|' -e 's|@includedir[@]|$(includedir)|' \
	    -e 's|@version[@]|$(VERSION)|' -e "s|@rpath[@]|$$rpath|" -e 's|@private_libs[@]|$(private_libs)|' \
	    -e 's|@mpi_cflags[@]|$(MPI_CFLAGS)|' -e 's|@mpi_libs[@]|$(MPI_LIBS)|' \
	    $(srcdir)/$${file##*/}.in > '$(DESTDIR)$(libdir)'/$$file && chmod 644 '$(DESTDIR)$(libdir)'/$$file || exit; \
	done
	$(INSTALL_DATA) $(srcdir)/docs/*.* '$(DESTDIR)$(docdir)'

uninstall-hook:
	for file in $(package_files); do rm -f '$(DESTDIR)$(libdir)'/$$file; done
	for page in $(srcdir)/docs/*.*; do rm -f '$(DESTDIR)$(docdir)'/$$(basename $$page); done

installcheck-local:
	PATH='$(abs_builddir)/mpi-bin':"$$PATH" $(srcdir)/tests/install/check '$(DESTDIR)$(prefix)'

# Whole folders are distributed, and a build in the source tree leaves its files in them.
dist-hook:
	chmod -R u+w $(distdir)
	cd $(distdir) && rm -f $(check_PROGRAMS) $(EXTRA_PROGRAMS) && \
	find . \( -name .libs -o -name .deps -o -name .dirstamp -o -name __pycache__ -o -name '*.o' -o -name '*.lo' \
	  -o -name '*.la' -o -name '*.log' -o -name '*.trs' \) -prune -exec rm -rf {} +

# configure takes the folder core/ for a core dump, cannot remove it, and gives up before its own last file.
DISTCLEANFILES = confdefs.h

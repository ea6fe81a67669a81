# What is installed beside the libraries, the headers and the command; and the tarball.
EXTRA_DIST += CONTRIBUTING.md bench cli/manual.awk docs examples libspmx.map spmx.pc.in tests

nodist_man1_MANS = spmx.1
CLEANFILES += spmx.1
spmx.1: spmx$(EXEEXT) $(srcdir)/cli/manual.awk
	$(AM_V_GEN)./spmx --help > $@.help && \
	  $(AWK) -v version='$(VERSION)' -f $(srcdir)/cli/manual.awk $@.help > $@.new && \
	  rm $@.help && mv $@.new $@

# spmx.pc is written only now, because `make install prefix=...` may differ from what was configured. Outside
# /usr/lib it sets a run path, so that programs start with no LD_LIBRARY_PATH.
pkgconfigdir = $(libdir)/pkgconfig
private_libs = $(DEPENDENCY_LIBS) $(OPENMP_CFLAGS) -lstdc++ -lm -ldl -lpthread -rdynamic
install-data-local:
	$(MKDIR_P) '$(DESTDIR)$(pkgconfigdir)' '$(DESTDIR)$(docdir)'
	case '$(libdir)' in /lib* | /usr/lib*) rpath= ;; *) rpath='-Wl,-rpath,$${libdir}' ;; esac; \
	sed -e 's|@prefix[@]|$(prefix)|' -e 's|@libdir[@]|$(libdir)|' -e 's|@includedir[@]|$(includedir)|' \
	  -e 's|@version[@]|$(VERSION)|' -e "s|@rpath[@]|$$rpath|" -e 's|@private_libs[@]|$(private_libs)|' \
	  $(srcdir)/spmx.pc.in > '$(DESTDIR)$(pkgconfigdir)/spmx.pc'
	chmod 644 '$(DESTDIR)$(pkgconfigdir)/spmx.pc'
	$(INSTALL_DATA) $(srcdir)/docs/*.* '$(DESTDIR)$(docdir)'

uninstall-hook:
	rm -f '$(DESTDIR)$(pkgconfigdir)/spmx.pc'
	for page in $(srcdir)/docs/*.*; do rm -f '$(DESTDIR)$(docdir)'/$$(basename $$page); done

installcheck-local:
	$(srcdir)/tests/install/check '$(DESTDIR)$(prefix)'

# Whole folders are distributed, and a build in the source tree leaves its files in them.
dist-hook:
	chmod -R u+w $(distdir)
	cd $(distdir) && rm -f $(check_PROGRAMS) $(EXTRA_PROGRAMS) && \
	find . \( -name .libs -o -name .deps -o -name .dirstamp -o -name __pycache__ -o -name '*.o' -o -name '*.lo' \
	  -o -name '*.la' -o -name '*.log' -o -name '*.trs' \) -prune -exec rm -rf {} +

# configure takes the folder core/ for a core dump, cannot remove it, and gives up before its own last file.
DISTCLEANFILES = confdefs.h

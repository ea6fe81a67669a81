# The script finds its parts beside itself, so the command is a link to it.
scaledir = $(pkgdatadir)/scale
scalingdir = $(scaledir)/scaling
workloadsdir = $(scalingdir)/workloads
scale_SCRIPTS = scripts/scale
scaling_DATA = \
  scripts/scaling/__init__.py \
  scripts/scaling/answers.py \
  scripts/scaling/bars.py \
  scripts/scaling/figures.py \
  scripts/scaling/launch.py \
  scripts/scaling/main.py \
  scripts/scaling/options.py \
  scripts/scaling/plot.py \
  scripts/scaling/report.py \
  scripts/scaling/results.py \
  scripts/scaling/svg.py \
  scripts/scaling/sweep.py \
  scripts/scaling/table.py \
  scripts/scaling/words.py
workloads_DATA = \
  scripts/scaling/workloads/gcn.spmx \
  scripts/scaling/workloads/recommender.spmx \
  scripts/scaling/workloads/spmm.spmx

install-exec-local:
	$(MKDIR_P) '$(DESTDIR)$(bindir)'
	ln -sfr '$(DESTDIR)$(scaledir)/scale' '$(DESTDIR)$(bindir)/spmx-scale'

uninstall-local:
	rm -f '$(DESTDIR)$(bindir)/spmx-scale'

# Turns `spmx --help` into the man page, so that the two cannot disagree.

function escape(text) {
    gsub(/\\/, "\\\\e", text)
    gsub(/-/, "\\\\-", text)
    return "\\&" text
}

BEGIN {
    print ".TH SPMX 1 \"\" \"spmx " version "\" \"User Commands\""
    print ".nh\n.ad l\n.SH NAME\nspmx \\- distributed sparse-tensor computation\n.SH SYNOPSIS"
}

/^$/ { paragraph++; next }
paragraph == 0 { sub(/^(Usage:)? +/, ""); print escape($0) "\n.br"; next }

/^spmx / {
    if (!commands++)
        print ".SH COMMANDS"
    print ".SS " escape($0)
    next
}

/^    -/ {
    sub(/^ +/, "")
    # The help starts in one column, or on the next line.
    with_help = substr($0, 25, 1) == " "
    option = with_help ? substr($0, 1, 24) : $0
    sub(/ +$/, "", option)
    print ".TP\n.B " escape(option)
    if (with_help)
        print escape(substr($0, 26))
    next
}

/^ / { sub(/^ +/, ""); print escape($0); next }

{
    if (!notes++)
        print ".SH NOTES"
    else if (last ~ /\.$/)
        print ".PP"
    print escape(last = $0)
}

END { print ".SH SEE ALSO\n.BR mpirun (1),\nand the manual that is installed in share/doc/spmx." }

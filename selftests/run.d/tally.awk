# SPDX-License-Identifier: GPL-2.0-only
# Counts the TAP results in the log of one `suite` run. Prints a line for each test program and the
# diagnostics of each failure, and appends "PASSED FAILED SKIPPED" to the file `totals`. A program
# that dies, or gives fewer results than it planned, fails; so does a run that ends badly with
# nothing else to blame. Also set: `place`, `strict`, and the run's exit `status`.

function fail(why) {
	failed++
	details = details notes "    " why "\n"
	notes = ""
}

function finish(code, seconds,    line) {
	if (results != planned && (code != 4 || results))
		fail(results " results, " (planned < 0 ? "no plan" : planned " planned") ", exit status " code)
	else if (code != 0 && code != 4 && !failed)
		fail("exit status " code)
	else if (code == 4 && !results) {
		if (strict)
			fail("skipped")
		else
			skipped++
	}
	line = sprintf("%-4s %-14s %-24s %4d passed", failed ? "FAIL" : passed || !skipped ? "ok" : "skip",
		       place, test, passed)
	if (failed)
		line = line ", " failed " failed"
	if (skipped)
		line = line ", " skipped " skipped"
	if (results || failed || skipped)
		printf "%s, %d s%s\n%s", line, seconds, reason ? ": " reason : "", details
	all_passed += passed
	all_failed += failed
	all_skipped += skipped
	passed = failed = skipped = 0
	test = notes = details = reason = ""
}

/^# suite: begin / {
	outside = outside notes
	test = $4
	planned = -1
	results = lines = 0
	notes = ""
	next
}
/^# suite: end / { finish($4, $5); next }
test && /^1\.\.[0-9]+/ { planned = substr($1, 4) + 0; next }
test && /^not ok( |$)/ { results++; fail($0); lines = 0; next }
test && /^ok( |$)/ {
	results++
	if ($0 !~ /# *(SKIP|skip|XFAIL)/)
		passed++
	else if (strict)
		fail($0)
	else {
		skipped++
		reason = $0
		sub(/^.*# *(SKIP|skip|XFAIL) */, "", reason)
	}
	notes = ""
	lines = 0
	next
}
/./ && ++lines <= 60 { notes = notes "    " $0 "\n" }

END {
	if (test)
		finish("unknown", 0)
	else if (status != 0 && status != 4 && (status != 1 || !all_failed)) {
		test = "(the run itself)"
		notes = outside notes
		results = planned = 0
		finish(status, 0)
	}
	print all_passed + 0, all_failed + 0, all_skipped + 0 >>totals
}

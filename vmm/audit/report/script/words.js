/* Numbers, times and commands in words. What is unknown is undefined, and join() leaves it out. */
/* exported join, known, numeral, counted, bytes, duration, clock, date, shellWords, stringify */

const numerals = new Intl.NumberFormat("en");

function join(separator, ...parts) {
	return parts.filter(Boolean).join(separator);
}

/* A template tag, which gives nothing unless all of its values are known. */
function known(strings, ...values) {
	return values.includes(undefined) ? undefined : String.raw({ raw: strings }, ...values);
}

function numeral(count) {
	return count === undefined ? undefined : numerals.format(count);
}

function counted(count, one, many = `${one}s`) {
	return known`${numeral(count)} ${count === 1 ? one : many}`;
}

function rounded(value) {
	return value < 100 ? Number(value.toPrecision(3)) : Math.round(value);
}

function bytes(count) {
	const units = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];
	const power = Math.min(Math.floor(Math.log2(Math.max(count, 1)) / 10), 6);

	return count >= 0 ? `${rounded(count / 1024 ** power)} ${units[power]}` : undefined;
}

function duration(ms) {
	const units = [[86400e3, "d"], [3600e3, "h"], [60e3, "min"], [1e3, "s"]];
	const index = units.findIndex(([size]) => ms >= size);

	if (index < 0)
		return ms >= 0 ? `${Math.round(ms)} ms` : undefined;
	const [size, unit] = units[index], next = units[index + 1];
	if (!next)
		return `${rounded(ms / size)} ${unit}`;
	const rest = Math.floor(ms % size / next[0]);
	return join(" ", `${Math.floor(ms / size)} ${unit}`, rest && `${rest} ${next[1]}`);
}

function isoParts(time) {
	return new Date(time).toJSON()?.slice(0, -1).split("T");
}

function clock(time) {
	return isoParts(time)?.[1];
}

function date(time) {
	return known`${isoParts(time)?.[0]} ${clock(time)?.slice(0, 8)} UTC`;
}

function shellWords(words) {
	const quote = word => `'${word.replaceAll("'", "'\\''")}'`;

	return words?.map(word => /^[\w@%+=:,./-]+$/.test(word) ? word : quote(word)).join(" ");
}

function stringify(value) {
	try {
		return typeof value === "string" ? value : JSON.stringify(value);
	} catch {
		return "(nested too deeply to show)";
	}
}

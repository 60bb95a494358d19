// The server divides the forecast into days, so it has to be told the viewer's zone.

const address = new URL(location.href);
if (!address.searchParams.has("zone")) {
  address.searchParams.set("zone", Intl.DateTimeFormat().resolvedOptions().timeZone);
  location.replace(address);
}

import { handleForms } from "./forms.js";
import { keepUpToDate } from "./live.js";
import { localize, setClock } from "./times.js";

setClock(document);
localize(document);
setInterval(() => localize(document), 1000);
handleForms();
keepUpToDate();

import "./copy.js";
import "./forms.js";
import "./keys.js";
import "./live.js";
import "./ticks.js";
import "./timeline.js";
import "./times.js";

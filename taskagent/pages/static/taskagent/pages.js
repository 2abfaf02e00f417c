import "./copy.js";
import "./forms.js";
import "./keys.js";
import "./live.js";
import "./navigation.js";
import "./ticks.js";
import "./timeline.js";
import "./times.js";

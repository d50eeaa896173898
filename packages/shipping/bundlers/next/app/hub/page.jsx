export { OverHub as default } from '../../over-hub.jsx';
